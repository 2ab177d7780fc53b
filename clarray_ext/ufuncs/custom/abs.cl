// CUDA's abs, which keeps its argument's type. OpenCL's takes only integers, and gives an unsigned result.
#define _ABS(type, value) static __attribute__((overloadable)) type abs(type _x) { return value; }
#define _ABS_WIDTHS(type, value) _ABS(type, value) _ABS(type##2, value) _ABS(type##3, value) \
    _ABS(type##4, value) _ABS(type##8, value) _ABS(type##16, value)
#define _ABS_INTEGER(type) _ABS_WIDTHS(type, _x < (type)0 ? -_x : _x) _ABS_WIDTHS(u##type, _x)
static __attribute__((overloadable)) bool abs(bool _x) { return _x; }
_ABS_INTEGER(char) _ABS_INTEGER(short) _ABS_INTEGER(int) _ABS_INTEGER(long) _ABS_WIDTHS(float, fabs(_x))
#if HAS_FLOAT64
_ABS_WIDTHS(double, fabs(_x))
#endif
