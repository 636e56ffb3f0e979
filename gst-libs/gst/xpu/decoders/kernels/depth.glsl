// One invocation for each cell of the map, which goes to the host as it is.

layout(local_size_x = THREADS) in;

void main()
{
  uint index = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * THREADS + gl_LocalInvocationID.x;
  if (index < CANDIDATES)
    values[index] = read_0(index);
}
