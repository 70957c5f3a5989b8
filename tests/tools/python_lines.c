/* Reads line tables of CPython, and prints the line of each instruction: one row for each table. A table
 * follows four 32-bit numbers: the minor version, the first line, the instructions and its bytes. */

#include <stdio.h>

#include "daemon/runtimes/python/description.h"

int main(void) {
        static uint8_t table[MAX_PIECE_BYTES];
        struct {
                uint32_t minor, first_line, instructions, size;
        } head;

        while (fread(&head, sizeof head, 1, stdin) == 1) {
                if (head.size > sizeof table || fread(table, 1, head.size, stdin) != head.size)
                        return EXIT_FAILURE;

                const Description description = {
                        .numbers[PYTHON_NUMBER_MINOR] = head.minor,
                        .numbers[PYTHON_NUMBER_FIRST_LINE] = head.first_line,
                        .numbers[PYTHON_NUMBER_LINES_BYTES] = head.size,
                        .pieces[PYTHON_PIECE_LINES] = { table, head.size },
                };
                for (uint32_t offset = 0; offset < head.instructions; offset++)
                        printf("%u ", python_line(&description, offset));
                putchar('\n');
        }
        return EXIT_SUCCESS;
}
