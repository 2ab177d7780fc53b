// Whether a comparison holds in any lane, so that work which no lane needs can be skipped.
#if $N + 0
INLINE bool any_$T($S holds) { return any(holds); }
#else
INLINE bool any_$T($S holds) { return holds; }
#endif
