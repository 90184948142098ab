// The parts of the Portable NIC Architecture that a program can name. With PARSEGATE_PNA_0_7 it is version
// 0.7, which has no pre-control, and in which a packet has a source and no direction.
#ifndef __PNA_P4__
#define __PNA_P4__

enum PNA_CounterType_t { PACKETS, BYTES, PACKETS_AND_BYTES }
enum PNA_HashAlgorithm_t {
    IDENTITY, CRC32, CRC32_CUSTOM, CRC16, CRC16_CUSTOM, ONES_COMPLEMENT16, TOEPLITZ, TARGET_DEFAULT
}
enum PNA_MeterColor_t { RED, GREEN, YELLOW }
enum PNA_MeterType_t { PACKETS, BYTES }

#define PORTABLE_HASH PNA_HashAlgorithm_t
#define PORTABLE_COUNTER PNA_CounterType_t
#define PORTABLE_METER PNA_MeterType_t
#define PORTABLE_COLOR PNA_MeterColor_t
#include <portable.p4>

PORTABLE_ID(pna, ClassOfService, 8, 8)
PORTABLE_ID(pna, ExpireTimeProfileId, 8, 8)
PORTABLE_ID(pna, FlowId, 32, 32)
PORTABLE_ID(pna, InterfaceId, 32, 32)
PORTABLE_ID(pna, MirrorSessionId, 16, 16)
PORTABLE_ID(pna, MirrorSlotId, 8, 8)
PORTABLE_ID(pna, MulticastGroup, 32, 32)
PORTABLE_ID(pna, MulticastInstance, 16, 16)
PORTABLE_ID(pna, PacketLength, 16, 16)
PORTABLE_ID(pna, PortId, 32, 32)
PORTABLE_ID(pna, SecurityAssocId, 32, 32)
PORTABLE_ID(pna, Timestamp, 64, 64)

const InterfaceId_t PNA_PORT_CPU = (InterfaceId_t)0xfffffffd;
const MirrorSessionId_t PNA_MIRROR_SESSION_TO_CPU = (MirrorSessionId_t)0;

struct pna_main_output_metadata_t { ClassOfService_t class_of_service; }

// For controls.
extern void drop_packet();
extern void send_to_port(in PortId_t dest_port);
extern void mirror_packet(in MirrorSlotId_t mirror_slot_id, in MirrorSessionId_t mirror_session_id);
extern FlowId_t allocate_flow_id();
extern void restart_expire_timer();
extern void set_entry_expire_time(in ExpireTimeProfileId_t expire_time_profile_id);

#ifdef PARSEGATE_PNA_0_7

enum PNA_IdleTimeout_t { NO_TIMEOUT, NOTIFY_CONTROL, AUTO_DELETE }
enum PNA_Source_t { FROM_HOST, FROM_NET }

struct pna_main_parser_input_metadata_t { bool recirculated; PortId_t input_port; }
struct pna_main_input_metadata_t {
    bool recirculated;
#ifdef PARSEGATE_PNA_TC
    bool recirculate;
#endif
    Timestamp_t timestamp; ParserError_t parser_error; ClassOfService_t class_of_service; PortId_t input_port;
}

typedef bit<1> AddEntryErrorStatus_t;
const AddEntryErrorStatus_t ADD_ENTRY_SUCCESS = 0;
const AddEntryErrorStatus_t ADD_ENTRY_NOT_DONE = 1;

extern bool is_host_port(in PortId_t p);
extern bool is_net_port(in PortId_t p);
extern AddEntryErrorStatus_t add_entry<T>(
    string action_name, in T action_params, in ExpireTimeProfileId_t expire_time_profile_id);
extern AddEntryErrorStatus_t add_entry_if<T>(
    in bool do_add_entry, string action_name, in T action_params, in ExpireTimeProfileId_t expire_time_profile_id);
extern void set_entry_expire_time_if(in bool condition, in ExpireTimeProfileId_t expire_time_profile_id);
extern void update_expire_info(
    in bool update_aging_info, in bool update_expire_time, in ExpireTimeProfileId_t expire_time_profile_id);

T SelectByDirection<T>(in bool is_network_port, in T from_net_value, in T from_host_value) {
    return is_network_port ? from_net_value : from_host_value;
}

// Only the names and order of a package's parameters matter: they lead to the parser.
package PNA_NIC<P, C>(P main_parser, C main_control, C main_deparser);

#else

enum ipsec_status { IPSEC_SUCCESS, IPSEC_ERROR }
enum PNA_Direction_t { NET_TO_HOST, HOST_TO_NET }
enum PNA_IdleTimeout_t { NO_TIMEOUT, NOTIFY_CONTROL }
enum PNA_PacketPath_t {
    FROM_NET_PORT, FROM_NET_LOOPEDBACK, FROM_NET_RECIRCULATED, FROM_HOST, FROM_HOST_LOOPEDBACK, FROM_HOST_RECIRCULATED
}

PORTABLE_ID(pna, PassNumber, 3, 8)

struct pna_main_parser_input_metadata_t {
    PNA_Direction_t direction; PassNumber_t pass; bool loopedback; PortId_t input_port;
}
struct pna_pre_input_metadata_t {
    PortId_t input_port; ParserError_t parser_error; PNA_Direction_t direction; PassNumber_t pass; bool loopedback;
}
struct pna_pre_output_metadata_t { bool decrypt; SecurityAssocId_t said; bit<16> decrypt_start_offset; }
struct pna_main_input_metadata_t {
    PNA_Direction_t direction; PassNumber_t pass; bool loopedback; Timestamp_t timestamp;
    ParserError_t parser_error; ClassOfService_t class_of_service; PortId_t input_port;
}

extern void recirculate();
extern bool add_entry<T>(string action_name, in T action_params, in ExpireTimeProfileId_t expire_time_profile_id);

T SelectByDirection<T>(in PNA_Direction_t direction, in T n2h_value, in T h2n_value) {
    return direction == PNA_Direction_t.NET_TO_HOST ? n2h_value : h2n_value;
}

package PNA_NIC<P, C>(P main_parser, C pre_control, C main_control, C main_deparser);

#endif
#endif
