package fair

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const mebibyte = 1 << 20

// cachingPool has room for two tenants' caches, each of three entries from keep.
func cachingPool(t *testing.T) (p *Pool, as func(tenant string) *Account) {
	p = poolOf(Quota{Runs: 99, Memory: 32 * mebibyte}, Quota{Runs: 99, Memory: 64 * mebibyte})
	return p, func(tenant string) *Account {
		a, err := p.Admit(tenant, 0, 64*mebibyte, nil)
		require.NoError(t, err)
		return a
	}
}

func keep(a *Account, keys ...int) {
	for _, key := range keys {
		a.Keep(strconv.Itoa(key), key, mebibyte/3-1000)
	}
}

func kept(a *Account) (values []int) {
	for key := range 10 {
		if value := a.Recall(strconv.Itoa(key)); value != nil {
			values = append(values, value.(int))
		}
	}
	return values
}

func TestEachTenantHasItsOwnBoundedCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, as := cachingPool(t)
		first := as("a")
		keep(first, 1, 2, 3)
		first.Recall("1")
		keep(first, 4, 4)
		first.Keep("5", 5, 2*mebibyte)
		first.Close()
		a, b, late := as("a"), as("b"), as("late")
		require.Empty(t, kept(b))
		keep(b, 5, 6, 7, 8)
		keep(late, 9)
		require.Equal(t, [][]int{{1, 3, 4}, {6, 7, 8}, nil}, [][]int{kept(a), kept(b), kept(late)})

		time.Sleep(cacheLife)
		kept(a)
		time.Sleep(time.Second)
		keep(late, 9)
		require.Equal(t, [][]int{{1, 3, 4}, nil, {9}}, [][]int{kept(a), kept(b), kept(late)})
	})
}

func TestSmallEntriesAreBoundedByNumber(t *testing.T) {
	_, as := cachingPool(t)
	a := as("a")
	for key := range maxEntries + 7 {
		a.Keep(strconv.Itoa(key), key, 0)
	}
	require.Equal(t, []int{7, 8, 9}, kept(a))
}

func TestCachesGiveWayToRuns(t *testing.T) {
	p, as := cachingPool(t)
	a, b := as("a"), as("b")
	keep(a, 1, 2, 3)
	keep(b, 4, 5)
	release := p.Hold("b", 64*mebibyte-mebibyte/2)
	require.Equal(t, []int{5}, kept(b))
	release()

	require.NoError(t, b.Grow(context.Background(), 31*mebibyte))
	require.Equal(t, []int{2, 3}, kept(a))
	require.NoError(t, b.Grow(context.Background(), mebibyte))
	require.Zero(t, p.Cached())
	require.Empty(t, p.caches.of)
}
