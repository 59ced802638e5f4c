// The sum of an attention head's values, weighted by Q8 probabilities.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict probabilities, const int8_t *restrict values, int8_t *restrict out, int tokens, int size) {
  for (int d = 0; d < size; d++) {
    int32_t sum = 128;
    for (int t = 0; t < tokens; t++) sum += probabilities[t] * values[t * size + d];
    out[d] = clamp(sum >> 8, -128, 127);
  }
}

#ifdef DRIVER
SIZES(40, 128)
void run(int n) {
  int tokens = n / 2 + n % 3;
  uint8_t *probabilities = RANGED(uint8_t, tokens, 0, 20);
  int8_t *values = ARRAY(int8_t, tokens * n), *out = ARRAY(int8_t, n);
  TIMED(kernel(probabilities, values, out, tokens, n));
}
#endif
