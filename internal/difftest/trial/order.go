package trial

import (
	"math/big"
	"math/bits"
	"math/rand/v2"
	"sort"
)

// NthPair numbers the unordered pairs of different numbers, those of the smallest first. The search treats
// its sides differently, so each number takes both.
func NthPair(index uint64) [2]int {
	// The pairs form a triangle, in which row r has r.
	before := func(row int) uint64 { return uint64(row) * uint64(row-1) / 2 }
	row := sort.Search(1<<31, func(row int) bool { return before(row+1) > index })
	column := int(index - before(row))
	if (row+column)%2 == 1 {
		return [2]int{column, row}
	}
	return [2]int{row, column}
}

// Scatter is a seeded permutation of the numbers below count: steps of a length coprime to it.
func Scatter(count, seed uint64) func(uint64) uint64 {
	random := rand.New(rand.NewPCG(seed, count))
	first, step := random.Uint64N(count), random.Uint64N(count)
	for new(big.Int).GCD(nil, nil, new(big.Int).SetUint64(step), new(big.Int).SetUint64(count)).Uint64() != 1 {
		step++
	}
	return func(number uint64) uint64 {
		// (first + number*step) mod count, in 128 bits.
		high, low := bits.Mul64(number, step)
		low, carry := bits.Add64(low, first, 0)
		return bits.Rem64(high+carry, low, count)
	}
}
