package main

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/xdp/deploy"
)

// maxClassRows keeps a count by port on one screen.
const maxClassRows = 20

// printClasses shows the classes with the most packets. It adds rates if there are counters from so
// many seconds before.
func printClasses(c *console, now, before *deploy.Counters, seconds float64) {
	if now.CountBy == "" {
		return
	}
	earlier := map[string]deploy.Class{}
	for _, class := range before.Classes {
		earlier[class.Value] = class
	}
	classes := slices.Clone(now.Classes)
	slices.SortStableFunc(classes, func(x, y deploy.Class) int { return cmp.Compare(y.Packets, x.Packets) })
	c.row("classes", "accepted packets by %s", now.CountBy)
	for _, class := range classes[:min(len(classes), maxClassRows)] {
		if before.CountBy == "" {
			c.row("", "%12d %15d bytes  %s", class.Packets, class.Bytes, class.Value)
			continue
		}
		rate := float64(class.Packets-earlier[class.Value].Packets) / seconds
		c.row("", "%12d %10.0f/s %15d bytes  %s", class.Packets, rate, class.Bytes, class.Value)
	}
	if more := len(classes) - maxClassRows; more > 0 {
		c.row("", "and %d more, which --json lists", more)
	}
}
