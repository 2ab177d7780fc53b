// With contraction, a result would depend on where the graph was cut into kernels.
#pragma OPENCL FP_CONTRACT OFF

#if HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#else
// Such a device still stores and moves float64, as bits.
#define double ulong
#define double2 ulong2
#define double4 ulong4
#define double8 ulong8
#define double16 ulong16
#undef as_double2
#undef as_double4
#undef as_double8
#undef as_double16
#define as_double2 as_ulong2
#define as_double4 as_ulong4
#define as_double8 as_ulong8
#define as_double16 as_ulong16
#endif

#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif
#define OVERLOAD INLINE __attribute__((overloadable))
#define UNROLL _Pragma("unroll")
#define EACH(lanes) for (int lane = 0; lane < (lanes); lane++)

// For results that must be correctly rounded. On other devices, rounding.cl defines these.
#if EXACT_DIVIDE
#define DIVIDE(x, y) ((x) / (y))
#define SQRT sqrt
#endif

// A kernel's local memory, one element for each work-item. The steps of a chain share theirs.
#ifdef CHAIN_STEP
#define DECLARE_SHARED(type, name) local type *name = (local type *)scratch
#else
#define DECLARE_SHARED(type, name) local type name[GROUP_SIZE]
#endif

#ifdef CHAIN_STEP
#define KERNEL INLINE void CHAIN_STEP(PASSED, local ulong4 *scratch)
#define EACH_LANE(lanes) UNROLL EACH(lanes)
#elif IS_CPU
// The hint stops Intel's compiler from vectorising our vectors again, across work-items.
#define KERNEL kernel __attribute__((vec_type_hint(float16))) void run(PASSED)
#define EACH_LANE(lanes) _Pragma("nounroll") EACH(lanes)
#else
// A GPU keeps a private array in registers only if every index is a constant.
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void run(PASSED)
#define EACH_LANE(lanes) UNROLL EACH(lanes)
#endif
