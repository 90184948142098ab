package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/shell"
)

func nicsCommand(c *console) *cobra.Command {
	var device string
	cmd := &cobra.Command{
		Use:   "nics [--dev IF]",
		Short: "List the network devices and what each can do",
		Long: `List each network device's driver, speed, queues, MTU and XDP modes, what its driver allows in
native mode, and the offloads that change what a parser sees. It changes nothing and
needs no privilege.`,
		Example: `  parsegate nics --dev eth0`,
		Args:    operands(0, 0),
		RunE: func(*cobra.Command, []string) error {
			nics, err := findNICs(device)
			if err != nil {
				return err
			}
			if c.json {
				c.printJSON(struct {
					versioned
					NICs []hw.NIC `json:"nics"`
				}{currentVersion, nics})
				return nil
			}
			for i := range nics {
				printNIC(c, &nics[i])
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&device, "dev", "", "show only the device `IF`")
	return cmd
}

func findNICs(device string) ([]hw.NIC, error) {
	if device == "" {
		return hw.List()
	}
	nic, err := hw.Find(device)
	if err != nil {
		return nil, err
	}
	return []hw.NIC{*nic}, nil
}

// row prints one line of a description.
func (c *console) row(label, format string, args ...any) {
	c.printf("  %-13s %s\n", label, fmt.Sprintf(format, args...))
}

func printNIC(c *console, nic *hw.NIC) {
	unknown := hw.Unknown.String()
	c.printf("%s: %s, MTU %d\n", nic.Name, map[bool]string{true: "up", false: "down"}[nic.Up], nic.MTU)
	driver := strings.Fields(cmp.Or(nic.Driver, unknown) + " " + nic.Firmware + " " + nic.Bus)
	c.row("driver", "%s", strings.Join(driver, " "))
	speed, queues, features := unknown, unknown, unknown
	if nic.SpeedMbps != nil {
		speed = fmt.Sprintf("%d Mb/s; line rate %d packets/s of 64 bytes", *nic.SpeedMbps, *nic.LineRatePPS)
	}
	if nic.RxQueues != nil {
		queues = fmt.Sprintf("%d receive, %d transmit", *nic.RxQueues, *nic.TxQueues)
	}
	if nic.XDPFeatures != nil {
		features = cmp.Or(strings.Join(nic.XDPFeatures, ", "), "none")
	}
	c.row("speed", "%s", speed)
	c.row("queues", "%s", queues)
	c.row("XDP features", "%s", features)
	c.row("XDP modes", "native: %s; generic: %s; offload: %s", nic.Modes.Native, nic.Modes.Generic, nic.Modes.Offload)
	printNative(c, nic)
	if nic.Program != nil {
		c.row("XDP program", "id %d, %s", nic.Program.ID, nic.Program.Mode)
	}
	if nic.Stacked {
		c.row("beneath", "%s", describeBeneath(nic))
	}
	printOffloads(c, nic.Offloads)
}

// printNative shows what the driver does with a program, unless it is known to take none.
func printNative(c *console, nic *hw.NIC) {
	native := nic.Native
	if nic.Modes.Native == hw.No && len(native.Obstacles) == 0 {
		return
	}
	most := hw.Unknown.String()
	if native.MaxMTU != nil {
		most = strconv.Itoa(*native.MaxMTU)
	}
	c.row("native XDP", "largest MTU in one buffer: %s; several buffers: %s; metadata: %s",
		most, native.MultiBuffer, native.Metadata)
	c.row("", "first attach: %s; swap: %s", native.Attach, native.Swap)
	for _, obstacle := range native.Obstacles {
		if obstacle.Remedy != nil {
			obstacle.Why += "; run: " + shell.Command(obstacle.Remedy...)
		}
		c.row("in the way", "%s", obstacle.Why)
	}
}

// describeBeneath names the devices under a stacked one, as in "bond0 (eth0, eth1), veth0".
func describeBeneath(nic *hw.NIC) string {
	var names []string
	for _, lower := range nic.Beneath {
		if lower.Stacked {
			lower.Name += " (" + describeBeneath(&lower) + ")"
		}
		names = append(names, lower.Name)
	}
	if nic.Elsewhere {
		names = append(names, "a device of another namespace")
	}
	return cmp.Or(strings.Join(names, ", "), "nothing")
}

func printOffloads(c *console, offloads []hw.Offload) {
	label := "offloads"
	for _, offload := range offloads {
		switch {
		case offload.On == hw.No:
			continue
		case offload.On == hw.Unknown:
			c.row(label, "%s: %s", offload.Name, hw.Unknown)
		case offload.Fixed:
			c.row(label, "%s is fixed on: it %s", offload.Name, offload.Effect)
		default:
			c.row(label, "%s is on: it %s", offload.Name, offload.Effect)
		}
		label = ""
	}
	if label != "" {
		c.row(label, "none that changes what a parser sees")
	}
}
