let sum = 0;

function broadcast() {
  for (let i = 0; i < 1_000_000; i++) sum = (sum * 31 + i) | 0;
}

for (;;) broadcast();
