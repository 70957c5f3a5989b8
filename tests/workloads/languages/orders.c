/* Each program here spends its time in one function, until it is killed. */
static volatile unsigned long sum;

__attribute__((noinline)) static void pack(void) {
        for (unsigned long i = 0; i < 1000000; i++)
                sum += i * i;
}

int main(void) {
        for (;;)
                pack();
}
