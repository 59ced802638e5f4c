// A three-tap convolution over time with a ReLU, channels innermost in memory.
#include "kernel.h"

KERNEL void kernel(const int8_t *restrict x, const int8_t *restrict w, int8_t *restrict y, int steps, int inputs, int outputs, int shift) {
  for (int t = 0; t < steps; t++)
    for (int o = 0; o < outputs; o++) {
      int32_t sum = 0;
      for (int k = 0; k < 3; k++)
        for (int i = 0; i < inputs; i++) sum += x[(t + k) * inputs + i] * w[(o * 3 + k) * inputs + i];
      y[t * outputs + o] = clamp(sum >> shift, 0, 127);
    }
}

#ifdef DRIVER
SIZES(24, 128)
void run(int n) {
  int steps = n == 128 ? 8 : n % 5, outputs = n / 2 + 1;
  int8_t *x = ARRAY(int8_t, (steps + 2) * n), *w = ARRAY(int8_t, outputs * 3 * n), *y = ARRAY(int8_t, steps * outputs);
  TIMED(kernel(x, w, y, steps, n, outputs, 10));
}
#endif
