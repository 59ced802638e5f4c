// Removes the black level from a row of 10-bit Bayer samples, and scales each colour by a Q8 gain.
#include "kernel.h"

KERNEL void kernel(uint16_t *row, int width, uint16_t black, uint16_t even_gain, uint16_t odd_gain) {
  for (int x = 0; x < width; x += 2) {
    unsigned even = row[x] > black ? row[x] - black : 0, odd = row[x + 1] > black ? row[x + 1] - black : 0;
    even = even * even_gain >> 8, odd = odd * odd_gain >> 8;
    row[x] = even < 1023 ? even : 1023;
    row[x + 1] = odd < 1023 ? odd : 1023;
  }
}

#ifdef DRIVER
SIZES(50, 1024)
void run(int n) {
  uint16_t *row = RANGED(uint16_t, 2 * n, 0, 1023);
  TIMED(kernel(row, 2 * n, 64, 460, 270));
}
#endif
