// The functions of a buffer argument, whose name stands before each. "span" is its first element and its length.
uint $_length() { return @span.y; }
#define XPU_HOLDS(index) (XPU_IS_UNCHECKED == 1 || index < $_length())
#if XPU_READS
XPU_ELEMENT $_read(uint index) { return XPU_HOLDS(index) ? @data[@span.x + index] : XPU_ELEMENT(0); }
#endif
#if XPU_WRITES
void $_write(uint index, XPU_ELEMENT value) { if (XPU_HOLDS(index)) @data[@span.x + index] = value; }
#endif
#if XPU_HAS_ATOMICS
XPU_ELEMENT $_atomic_add(uint index, XPU_ELEMENT value) { return XPU_HOLDS(index) ? atomicAdd(@data[@span.x + index], value) : XPU_ELEMENT(0); }
XPU_ELEMENT $_atomic_min(uint index, XPU_ELEMENT value) { return XPU_HOLDS(index) ? atomicMin(@data[@span.x + index], value) : XPU_ELEMENT(0); }
XPU_ELEMENT $_atomic_max(uint index, XPU_ELEMENT value) { return XPU_HOLDS(index) ? atomicMax(@data[@span.x + index], value) : XPU_ELEMENT(0); }
#endif
#undef XPU_HOLDS
#undef XPU_IS_UNCHECKED
#undef XPU_ELEMENT
#undef XPU_READS
#undef XPU_WRITES
#undef XPU_HAS_ATOMICS
