// One block of an echo, whose delay line is at least as long.
#include "kernel.h"

KERNEL void kernel(int16_t *samples, int16_t *line, unsigned count, int16_t feedback, int16_t wet) {
  for (; count > 0; count--, samples++, line++) {
    int32_t dry = *samples, delayed = *line;
    *line = clamp(dry + (delayed * feedback >> 15), -32768, 32767);
    *samples = clamp(dry + (delayed * wet >> 15), -32768, 32767);
  }
}

#ifdef DRIVER
SIZES(96, 2048)
void run(int n) {
  int16_t *samples = ARRAY(int16_t, n), *line = ARRAY(int16_t, n);
  TIMED(kernel(samples, line, n, 14000, 9000));
}
#endif
