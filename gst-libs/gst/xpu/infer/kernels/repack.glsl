// Copies a tensor between a row-major buffer and a model's own layout. One invocation for each element.
layout(local_size_x = THREADS) in;

void main()
{
  uint index = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * THREADS + gl_LocalInvocationID.x;
  if (index >= COUNT)
    return;
#if TO_MODEL
  own[PLACE(index)] = OWN(dense[start + index]);
#else
  dense[start + index] = DENSE(own[PLACE(index)]);
#endif
}
