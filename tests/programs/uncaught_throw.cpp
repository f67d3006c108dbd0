// A throw that nothing catches ends the job with a message that gives the exception's type and text.
#include <stdexcept>

#include "check.h"

int main() {
    begin();
    if (me == 0) throw std::runtime_error("no way on");
    return end();
}
