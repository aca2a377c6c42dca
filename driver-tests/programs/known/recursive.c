// Within an activation the pointers never meet, but each caller's `b` is its callee's `a`.
void pair(int *a, int *b) {
  if (*a) pair(b, b + 1);
  *b = 7;
}
int main(void) {
  int cells[6] = {1, 1, 1, 1, 0};
  pair(cells, cells + 1);
}
