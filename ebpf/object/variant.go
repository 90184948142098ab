package object

// The maps of a deployed variant, besides RecordMap.
const (
	// CountersMap is an array of 64-bit counts: slot 0 for accepted packets, then one for each of
	// Variant.Reasons. It is per-CPU unless the variant is for offload.
	CountersMap = "counters"
	// SamplesMap is a per-CPU array of Sample, with SamplesKept slots for each counter.
	SamplesMap = "samples"
	// NextMap is a program array whose only slot holds the program that runs next.
	NextMap = "next"
)

// AcceptedMember is the u8 that ends a deployed variant's record. If it is 0, so is all the rest.
const AcceptedMember = "accepted"

const (
	// SamplesKept is how many samples each CPU keeps of each reason.
	SamplesKept = 8
	// SampleBytes covers the headers of nearly every frame, tunnels included.
	SampleBytes = 256
)

// Sample is the beginning of a rejected frame.
type Sample struct {
	// BootTime is in nanoseconds. Length is the whole frame's, and zero in a slot never used.
	BootTime, Length uint64
	Data             [SampleBytes]byte
}

// Variant says what a deployed parser does around parsing. It counts every verdict, and unless
// Enforce is set it passes every packet.
type Variant struct {
	// Enforce drops rejected packets.
	Enforce bool `json:"enforce"`
	// Next hands each packet that is not dropped to the program in NextMap, if there is one.
	Next bool `json:"next,omitempty"`
	// Metadata copies the record in front of each packet that is not dropped, if the driver has room.
	Metadata bool `json:"metadata,omitempty"`
	// Offload keeps to what a NIC can run: no record, no samples, and counters that all CPUs share.
	Offload bool `json:"offload,omitempty"`
	// SampleEvery is zero or a power of two. Of each reason, each CPU samples the first SamplesKept
	// rejects and then one in this many.
	SampleEvery int `json:"sample_every,omitempty"`
	// CountBy, if set, also counts each accepted packet in ClassesMap.
	CountBy *Classes `json:"count_by,omitempty"`
	// Reasons are the P4 errors that are counted. That of a plain `transition reject` is "".
	Reasons []string `json:"reasons"`
}

// DeployedSize gives the size of a record once AcceptedMember is added. It is whole words, which
// suits both the alignment of any member and XDP metadata.
func DeployedSize(recordSize int) int { return (recordSize + 1 + 7) / 8 * 8 }
