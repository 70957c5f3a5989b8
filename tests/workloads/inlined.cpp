// Never run: its DWARF is read. It is built twice, with ENTRY as `first` and as `second`.

#define INLINED __attribute__((always_inline)) inline

extern volatile int sink;

namespace shop {
template <typename Item> struct Cart {
        INLINED void add(Item item) {
                for (int i = 0; i < item; i++)
                        if (sink == i)
                                sink = item; // in add
        }
};

static INLINED void tax(int amount) {
        Cart<int>().add(amount * 3); // in tax
}

extern "C" INLINED void in_c(int amount) {
        sink = amount + 5;
}

namespace {
struct Till {
        INLINED void ring(int amount);
};

void Till::ring(int amount) {
        if (amount > 9)
                tax(amount); // in ring
        sink = 7;
        in_c(amount);
}
} // namespace
} // namespace shop

extern "C" void ENTRY(int amount) {
        while (sink)
                shop::Till().ring(amount + sink); // in the entry
        [](int times) __attribute__((always_inline)) { sink = sink * times; }(amount);
}
