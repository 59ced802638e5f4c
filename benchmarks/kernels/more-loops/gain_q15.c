// A rounded fixed-point gain in place, on a bumped pointer.
#include "kernel.h"

KERNEL void kernel(int16_t *x, unsigned n, int16_t gain) {
  while (n--) {
    *x = clamp((*x * gain + 0x4000) >> 15, -32768, 32767);
    x++;
  }
}

#ifdef DRIVER
SIZES(96, 2048)
void run(int n) {
  int16_t *x = ARRAY(int16_t, n);
  TIMED(kernel(x, n, 23170));
}
#endif
