// A binary image, and the number of its set pixels.
#include "kernel.h"

KERNEL unsigned kernel(const uint8_t *in, uint8_t *out, unsigned n, int level) {
  unsigned count = 0;
  for (; n != 0; n--, in++, out++) {
    int is_set = *in > level;
    *out = is_set ? 255 : 0;
    count += is_set;
  }
  return count;
}

#ifdef DRIVER
SIZES(100, 4096)
void run(int n) {
  uint8_t *in = ARRAY(uint8_t, n + overlap), *out = overlap ? in + overlap : ARRAY(uint8_t, n);
  unsigned count;
  TIMED(count = kernel(in, out, n, 99));
  observe(count);
}
#endif
