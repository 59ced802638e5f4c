// The vertical pass of a box blur, by running sums of the columns.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint16_t *restrict sums, uint8_t *restrict out, int height, int width, int size) {
  uint16_t scale = 65535 / size;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      sums[x] += in[(y + size) * width + x] - in[y * width + x];
      out[y * width + x] = (uint32_t)sums[x] * scale >> 16;
    }
}

#ifdef DRIVER
SIZES(70, 512)
void run(int n) {
  int height = n == 512 ? 24 : n % 12;
  uint8_t *in = ARRAY(uint8_t, (height + 5) * n), *out = ARRAY(uint8_t, height * n);
  uint16_t *sums = RANGED(uint16_t, n, 0, 1275);
  TIMED(kernel(in, sums, out, height, n, 5));
}
#endif
