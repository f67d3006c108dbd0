// `main` may take the environment as a third parameter.
#include "check.h"

int main(int argc, char **argv, char **environment) {
    begin();
    TRUE(argc == 1 && argv[0] && !argv[1]);
    TEXT(environment[0], "COLOUR=green");
    return end();
}
