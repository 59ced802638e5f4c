// Rounds activations to bytes, with a scale and a zero point.
#include "kernel.h"

KERNEL void kernel(const float *in, int8_t *out, int n, float inverse_scale, int zero) {
  for (int i = 0; i < n; i++) {
    float scaled = in[i] * inverse_scale;
    out[i] = clamp((int32_t)(scaled + (scaled < 0 ? -0.5f : 0.5f)) + zero, -128, 127);
  }
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  float *in = ARRAY(float, n);
  int8_t *out = ARRAY(int8_t, n);
  TIMED(kernel(in, out, n, 12.25f, -3));
}
#endif
