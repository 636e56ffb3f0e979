// One invocation for each item: an element of the result, or a few neighbouring ones.
//
// Generated: ITEMS. compute() loads, computes and stores one.

void main()
{
  uint item = workgroup_index() * THREADS + gl_LocalInvocationID.x;
  if (item < ITEMS)
    compute(item);
}
