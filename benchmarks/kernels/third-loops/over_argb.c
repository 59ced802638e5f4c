// Draws premultiplied 32-bit pixels over others, two channels at a time.
#include "kernel.h"

KERNEL void kernel(const uint32_t *src, uint32_t *dst, int n) {
  for (int i = 0; i < n; i++) {
    uint32_t pixel = src[i], rest = 256 - (pixel >> 24);
    uint32_t red_blue = (dst[i] & 0xff00ff) * rest >> 8, alpha_green = (dst[i] >> 8 & 0xff00ff) * rest;
    dst[i] = pixel + ((red_blue & 0xff00ff) | (alpha_green & 0xff00ff00));
  }
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  uint32_t *src = ARRAY(uint32_t, n), *dst = ARRAY(uint32_t, n);
  TIMED(kernel(src, dst, n));
}
#endif
