class Cart {
  total(steps) {
    let sum = 1;
    for (let i = 0; i < steps; i++) sum = (sum * 31 + i) | 0; // hot
    return sum;
  }
}

module.exports = { Cart };
