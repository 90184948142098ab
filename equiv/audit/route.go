package audit

import (
	"encoding/binary"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/internal/confirm"
	"github.com/parsegate/parsegate/xdp/veth"
)

// To a claim, bpf_fib_lookup may leave anything in its argument. A finding is confirmed with a real route, so its
// runs get the device and the addresses of that.

// routeByte names the bytes that the call leaves. Their last argument is an offset in struct bpf_fib_lookup.
const routeByte = confirm.RouteByte + "/3"

const routeDeviceAt, routeTagAt, routeTagSize = 8, 48, 4

// realRoute has those bytes by their offsets.
var realRoute = func() map[uint64]uint64 {
	route := map[uint64]uint64{}
	for start, data := range map[int][]byte{
		routeDeviceAt: binary.LittleEndian.AppendUint32(nil, veth.RouteDevice),
		routeTagAt:    slices.Concat(make([]byte, routeTagSize), veth.RouteSource, veth.RouteNextHop),
	} {
		for i, one := range data {
			route[uint64(start+i)] = uint64(one)
		}
	}
	return route
}()

func routeHas(name string, args []uint64) (value uint64, isFixed bool) {
	if name != routeByte {
		return 0, false
	}
	value, isFixed = realRoute[args[len(args)-1]]
	return value, isFixed
}

// moveDevice takes a question to a map about the real route's device for one about the witness's. It gives the
// index of the witness's answer, or -1.
func moveDevice(witness []equiv.Unknown, name string, args []uint64) int {
	if len(args) == 0 || args[0] != veth.RouteDevice || situation.Find(witness, name, args) >= 0 {
		return -1
	}
	var device uint64
	var hasDevice bool
	for _, u := range witness {
		if u.Name != routeByte {
			continue
		}
		if place := u.Args[len(u.Args)-1] - routeDeviceAt; place < 4 {
			device, hasDevice = device|u.Value<<(8*place), true
		}
	}
	if !hasDevice {
		return -1
	}
	return situation.Find(witness, name, append([]uint64{device}, args[1:]...))
}
