class Cart:
    def total(self) -> int:
        amount = 0
        for price in range(100_000):
            amount += price
        return amount


def serve() -> None:
    while True:
        Cart().total()


serve()
