// The state and output of an LSTM cell, from its four gates, with a hard tanh.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict gates, int16_t *restrict state, int8_t *restrict hidden, int cells) {
  const int16_t *input = gates, *forget = input + cells, *update = forget + cells, *output = update + cells;
  for (int i = 0; i < cells; i++) {
    int32_t next = (forget[i] * state[i] >> 15) + (input[i] * update[i] >> 18);
    state[i] = clamp(next, -32768, 32767);
    hidden[i] = output[i] * clamp(next, -4096, 4095) >> 20;
  }
}

#ifdef DRIVER
SIZES(50, 512)
void run(int n) {
  int16_t *gates = ARRAY(int16_t, 4 * n), *state = ARRAY(int16_t, n);
  int8_t *hidden = ARRAY(int8_t, n);
  TIMED(kernel(gates, state, hidden, n));
}
#endif
