// The moments from which the centre of a mask follows.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict mask, int height, int width, uint32_t *restrict moments) {
  uint32_t area = 0, across = 0, down = 0;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++)
      if (mask[y * width + x] > 127) area++, across += x, down += y;
  moments[0] = area, moments[1] = across, moments[2] = down;
}

#ifdef DRIVER
SIZES(70, 640)
void run(int n) {
  int height = n == 640 ? 24 : n % 12;
  uint8_t *mask = ARRAY(uint8_t, height * n);
  uint32_t *moments = ARRAY(uint32_t, 3);
  TIMED(kernel(mask, height, n, moments));
}
#endif
