// Fills a missing row from the pair of neighbours, above and below, that differ least.
#include "kernel.h"

KERNEL void kernel(const uint8_t *above, const uint8_t *below, uint8_t *restrict row, int width) {
  for (int x = 1; x < width - 1; x++) {
    int least = magnitude(above[x] - below[x]), sum = above[x] + below[x];
    for (int slope = -1; slope <= 1; slope += 2) {
      int difference = magnitude(above[x + slope] - below[x - slope]);
      if (difference < least) least = difference, sum = above[x + slope] + below[x - slope];
    }
    row[x] = (sum + 1) >> 1;
  }
}

#ifdef DRIVER
SIZES(100, 1920)
void run(int n) {
  uint8_t *above = ARRAY(uint8_t, n), *below = ARRAY(uint8_t, n), *row = ARRAY(uint8_t, n);
  TIMED(kernel(above, below, row, n));
}
#endif
