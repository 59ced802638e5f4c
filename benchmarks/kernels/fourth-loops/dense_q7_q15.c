// A fully connected layer of 8-bit weights and 16-bit activations.
#include "kernel.h"

KERNEL void kernel(const int16_t *x, const int8_t *weights, const int8_t *bias, int16_t *restrict y, unsigned outputs, unsigned inputs) {
  while (outputs--) {
    int32_t sum = *bias++ * 256;
    for (unsigned i = 0; i < inputs; i++) sum += x[i] * *weights++;
    *y++ = clamp(sum >> 9, -32768, 32767);
  }
}

#ifdef DRIVER
SIZES(50, 256)
void run(int n) {
  int outputs = n / 4 + n % 3;
  int16_t *x = ARRAY(int16_t, n), *y = ARRAY(int16_t, outputs);
  int8_t *weights = ARRAY(int8_t, outputs * n), *bias = ARRAY(int8_t, outputs);
  TIMED(kernel(x, weights, bias, y, outputs, n));
}
#endif
