// Scales the colour of interleaved chroma samples by a Q6 factor.
#include "kernel.h"

KERNEL void kernel(uint8_t *chroma, unsigned pairs, uint8_t factor) {
  for (uint8_t *end = chroma + 2 * pairs; chroma < end; chroma++) *chroma = clamp(((*chroma - 128) * factor >> 6) + 128, 16, 240);
}

#ifdef DRIVER
SIZES(50, 2048)
void run(int n) {
  uint8_t *chroma = ARRAY(uint8_t, 2 * n);
  TIMED(kernel(chroma, n, 90));
}
#endif
