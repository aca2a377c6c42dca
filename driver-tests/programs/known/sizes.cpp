// A byte inside an eight-byte variable, and one in another variable.
#include <vector>
namespace shapes {
int bytes() {
  long whole = 0, other = 0;
  return ((char *)&whole)[7] + ((char *)&other)[1];
}
}  // namespace shapes
int main() { return shapes::bytes() + std::vector<int>(1)[0]; }
