// Disjoint sets with path halving.
#include "kernel.h"

INLINE int find(uint16_t *parent, int x) {
  while (parent[x] != x) x = parent[x] = parent[parent[x]];
  return x;
}
KERNEL int kernel(const uint8_t *edges, uint16_t *parent, int n) {
  int sets = 256;
  for (int i = 0; i < 256; i++) parent[i] = i;
  for (int i = 0; i < n; i++) {
    int a = find(parent, edges[2 * i]), b = find(parent, edges[2 * i + 1]);
    if (a != b) parent[a] = b, sets--;
  }
  return sets;
}

#ifdef DRIVER
SIZES(60, 600)
void run(int n) {
  uint8_t *edges = ARRAY(uint8_t, 2 * n);
  uint16_t *parent = ARRAY(uint16_t, 256);
  int sets;
  TIMED(sets = kernel(edges, parent, n));
  observe(sets);
}
#endif
