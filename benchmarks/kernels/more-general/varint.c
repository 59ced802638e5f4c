// Encodes and decodes variable-length integers.
#include "kernel.h"

KERNEL uint32_t kernel(const uint32_t *in, uint8_t *buffer, int n) {
  uint8_t *p = buffer;
  for (int i = 0; i < n; i++) {
    uint32_t x = in[i] >> (in[i] & 31);
    for (; x >= 128; x >>= 7) *p++ = x | 128;
    *p++ = x;
  }
  uint32_t sum = 0;
  for (const uint8_t *q = buffer; q < p;) {
    uint32_t x = 0, shift = 0;
    uint8_t byte;
    do byte = *q++, x |= (uint32_t)(byte & 127) << shift, shift += 7; while (byte & 128);
    sum = sum * 31 + x;
  }
  return sum;
}

#ifdef DRIVER
SIZES(20, 400)
void run(int n) {
  uint32_t *in = ARRAY(uint32_t, n), sum;
  uint8_t *buffer = ARRAY(uint8_t, 5 * n);
  TIMED(sum = kernel(in, buffer, n));
  observe(sum);
}
#endif
