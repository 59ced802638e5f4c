// Subtracts the outer product of a layer's errors and inputs from its weights.
#include "kernel.h"

KERNEL void kernel(int16_t *restrict weights, const int16_t *restrict errors, const int16_t *restrict x, int outputs, int inputs) {
  for (int o = 0; o < outputs; o++)
    for (int i = 0; i < inputs; i++, weights++) *weights = clamp(*weights - ((errors[o] * x[i] + (1 << 17)) >> 18), -32768, 32767);
}

#ifdef DRIVER
SIZES(40, 256)
void run(int n) {
  int outputs = n / 4 + n % 3;
  int16_t *weights = ARRAY(int16_t, outputs * n), *errors = ARRAY(int16_t, outputs), *x = ARRAY(int16_t, n);
  TIMED(kernel(weights, errors, x, outputs, n));
}
#endif
