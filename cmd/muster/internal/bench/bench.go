// Package bench measures a control plane of its own, as a client sees it, and checks what it did.
package bench

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// ProfileVariable makes any muster process write its profiles to files whose names start with its value.
const ProfileVariable = "MUSTER_PROFILE"

// Config says what to measure.
type Config struct {
	// Binary is muster itself.
	Binary         string
	Hosts, Servers int
	Dir, Profiles  string
	Report         func(what, figure string)
}

type run struct {
	name    string
	measure func(*plane) error
}

var runs = []run{
	{"fleet", (*plane).fleet}, {"busy", (*plane).busy}, {"singles", (*plane).singles}, {"commands", (*plane).commands},
	{"growth", (*plane).growth}, {"history", (*plane).history}, {"agents", (*plane).agents},
}

// Runs names the runs, each of which has a control plane to itself.
func Runs() (names []string) {
	for _, r := range runs {
		names = append(names, r.name)
	}
	return names
}

// Run reports each figure as it comes, and stops at the first result that is wrong.
func Run(ctx context.Context, config Config, names []string) error {
	for _, r := range runs {
		if !slices.Contains(names, r.name) {
			continue
		}
		if err := withPlane(ctx, config, r.name, r.measure); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}

// timings are the lengths of like operations.
type timings []time.Duration

func (t *timings) time(operation func() error) error {
	began := time.Now()
	err := operation()
	*t = append(*t, time.Since(began))
	return err
}

func (t timings) percentile(p int) string {
	return show(slices.Sorted(slices.Values(t))[(len(t)-1)*p/100])
}

func repeat(times int, operation func(i int) error) (t timings, err error) {
	for i := 0; i < times && err == nil; i++ {
		err = t.time(func() error { return operation(i) })
	}
	return t, err
}

func show(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

func rate(count int, took time.Duration) string {
	return fmt.Sprintf("%.0f a second", float64(count)/took.Seconds())
}

// inParallel hands the numbers below count to the workers, in order.
func inParallel(workers, count int, work func(i int) error) error {
	var next atomic.Int64
	var group errgroup.Group
	for range workers {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if err := work(i); err != nil {
					next.Store(int64(count))
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf("wrong result: "+format, args...)
}
