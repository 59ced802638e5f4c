// Adds a share of the five-point Laplacian to the inside of an image.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint8_t *restrict out, int height, int width, uint8_t amount) {
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      const uint8_t *p = &in[y * width + x];
      int detail = 4 * p[0] - p[-1] - p[1] - p[-width] - p[width];
      out[y * width + x] = clamp(p[0] + ((detail * amount + 32) >> 6), 0, 255);
    }
}

#ifdef DRIVER
SIZES(70, 640)
void run(int n) {
  int height = n == 640 ? 24 : n % 12;
  uint8_t *in = ARRAY(uint8_t, height * n), *out = ARRAY(uint8_t, height * n);
  TIMED(kernel(in, out, height, n, 40));
}
#endif
