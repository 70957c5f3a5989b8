#include "ctl/cli/command-line.h"

int main(int argc, char **argv) {
        return command_line_run(argc, argv);
}
