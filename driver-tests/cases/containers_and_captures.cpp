// FLAGS: -O2
// FLAGS: -O3
// PASSES: Image::invert
// PASSES: shout
// PASSES: add_rows
// PASSES: fill_through
// PASSES: void call<
// VECTORISES: invert
// VECTORISES: shout
// VECTORISES: add_rows
// VECTORISES: fill_through
// VECTORISES: call
#include <cstdio>
#include <memory>
#include <string>
#include <vector>
#define KEEP __attribute__((noinline))
using Rows = std::vector<std::vector<unsigned char>>;
struct Image {
  int width = 40, height = 30;
  std::unique_ptr<unsigned char[]> pixels{new unsigned char[1200]()};
  KEEP void invert() {
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) pixels[y * width + x] = ~pixels[y * width + x] + x;
  }
};
KEEP void shout(std::string &text) {
  for (std::size_t i = 0; i < text.size(); i++) text[i] ^= 32;
}
KEEP void add_rows(Rows &to, const Rows &from) {
  for (std::size_t y = 0; y < to.size(); y++)
    for (std::size_t x = 0; x < to[y].size(); x++) to[y][x] += from[y][x];
}
struct Outer { struct Middle { Image *image; } *middle; };
KEEP void fill_through(Outer *outer) {
  for (int i = 0; i < outer->middle->image->width; i++) outer->middle->image->pixels[i] += 3;
}
template <class Work> KEEP void call(Work &work) { work(); }
int main() {
  Image image;
  Outer::Middle middle{&image};
  Outer outer{&middle};
  std::string text(100, 'a'), brief("in place");
  Rows a(5, std::vector<unsigned char>(60, 1)), b = a;
  int count = 50;
  char *letters = text.data();
  auto work = [&] { for (int i = 0; i < count; i++) letters[i] ^= 1; };
  for (int round = 0; round < 301; round++) {
    image.invert(), shout(text), shout(brief), add_rows(a, b), add_rows(b, b), fill_through(&outer), call(work);
  }
  std::printf("%d %s %s %d\n", image.pixels[7], text.c_str(), brief.c_str(), a[4][59]);
}
