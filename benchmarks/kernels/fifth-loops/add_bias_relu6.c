// Quantized element-wise sum of two tensors, with a clamp.
#include "kernel.h"

KERNEL void kernel(const int8_t *a, const int8_t *b, int8_t *out, int n, int16_t gain_a, int16_t gain_b) {
  for (int i = 0; i < n; i++) out[i] = clamp(((a[i] + 3) * gain_a + (b[i] - 5) * gain_b + 128) >> 8, -20, 96);
}

#ifdef DRIVER
SIZES(90, 3000)
void run(int n) {
  int8_t *a = ARRAY(int8_t, n + 8), *b = ARRAY(int8_t, n), *out = overlap ? a + overlap % 8 : ARRAY(int8_t, n);
  TIMED(kernel(a, b, out, n, 150, 90));
}
#endif
