// CUDA's atomicAdd, on global memory. OpenCL C has none for floats, so those retry until nobody interferes.
#define _ATOMIC_ADD(type) static __attribute__((overloadable)) type atomicAdd(volatile global type *_p, type _x)
#define _BY_EXCHANGE(type, bits, exchange) _ATOMIC_ADD(type) { \
    bits _seen = as_##bits(*_p), _expected; \
    do _seen = exchange((volatile global bits *)_p, _expected = _seen, as_##bits(as_##type(_seen) + _x)); \
    while (_seen != _expected); \
    return as_##type(_seen); }

static __attribute__((overloadable)) int atomicAdd(volatile global int *_p, int _x) { return atomic_add(_p, _x); }
_ATOMIC_ADD(uint) { return atomic_add(_p, _x); }
_BY_EXCHANGE(float, uint, atomic_cmpxchg)
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
_ATOMIC_ADD(long) { return atom_add(_p, _x); }
_ATOMIC_ADD(ulong) { return atom_add(_p, _x); }
#if _FLOAT64
_BY_EXCHANGE(double, ulong, atom_cmpxchg)
#endif
#endif
