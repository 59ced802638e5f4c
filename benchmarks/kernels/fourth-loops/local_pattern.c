// Compares each pixel with four neighbours, and packs the answers.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint8_t *restrict out, unsigned height, unsigned width) {
  const unsigned pitch = width + 2;
  for (unsigned y = 0; y < height; y++)
    for (unsigned x = 0; x < width; x++) {
      const uint8_t *top = in + y * pitch + x + 1, *middle = top + pitch;
      *out++ = (*top >= *middle) | (middle[1] >= *middle) << 1 | (middle[pitch] >= *middle) << 2 | (middle[-1] >= *middle) << 3;
    }
}

#ifdef DRIVER
SIZES(54, 400)
void run(int n) {
  int height = n == 400 ? 24 : n % 11;
  uint8_t *in = ARRAY(uint8_t, (height + 2) * (n + 2)), *out = ARRAY(uint8_t, height * n);
  TIMED(kernel(in, out, height, n));
}
#endif
