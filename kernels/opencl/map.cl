// One work-item for each element. All of them take the same branch on `op`.
__kernel void map(long count, int op, int arity, __global const T* a, View a_view, __global const T* b, View b_view,
                  __global const T* c, View c_view, __global T* out, __global int* first_fault, int step) {
  const long i = get_global_id(0);
  if (i >= count) return;
  const T first = a[Locate(&a_view, i)];
  const T second = arity > 1 ? b[Locate(&b_view, i)] : 0;
  const T third = arity > 2 ? c[Locate(&c_view, i)] : 0;
  int fault = kNoFault;
  out[i] = Apply(op, first, second, third, &fault);
  Report(first_fault, step, fault);
}
