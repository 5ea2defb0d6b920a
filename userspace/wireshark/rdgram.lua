-- SPDX-License-Identifier: GPL-2.0
--
-- Wireshark dissector for rdgram over InfiniBand and RoCE; see wire-protocol.rst.
--
-- tshark -X lua_script:rdgram.lua -r FILE -Y rdgram

local rdgram = Proto("rdgram", "Reliable datagrams over RDMA")

local MAGIC = 0x52444752
local HELLO_BYTES, FRAME_HEADER_BYTES, RECORD_HEADER_BYTES = 40, 4, 8
local PORT_BYTES, PREFIX_BYTES, SEGMENT_LEN_BYTES = 17, 4, 2
local MAX_FRAME = 256 * 1024
local PREFIX_SEQ_LENGTH = 128
local BITMAP_BYTES = 32
local COOKIE_HEADER_BIT, RUN_BIT = 0x80000000, 0x40000000
local SEND_FIRST, SEND_LAST, SEND_ONLY = 0, 2, 4
local PSN_MODULUS = 0x1000000

local malformed = ProtoExpert.new("rdgram.malformed", "Malformed rdgram frame",
                                  expert.group.MALFORMED, expert.severity.ERROR)
rdgram.experts = { malformed }

-- Layouts. Some field and value names differ from those in wire.h; the section "Wireshark field
-- names" of wire-protocol.rst maps them.

local fields = {}

local function declare_field(kind, name, ...)
    fields[name] = ProtoField[kind]("rdgram." .. name, name:match("[^.]*$"), ...)
    return fields[name]
end

-- Declares the fields of a wire structure, and returns their offsets and sizes. Each member is
-- { name, bytes, format }, where format is a display base or a table of value names. A member
-- without a name is skipped. "flags" is one byte, whose format names its bits from the lowest up.
local function define_layout(prefix, members)
    local result = { size = 0 }

    for _, member in ipairs(members) do
        local name, size, format = member[1], member[2], member[3]

        local function add(...)
            table.insert(result, { field = declare_field(...), offset = result.size, size = size })
        end

        if name == "flags" then
            for index, flag in ipairs(format) do
                add("bool", prefix .. flag, 8, nil, 2 ^ (index - 1))
            end
        elseif size == 16 then
            add("ipv6", prefix .. name)
        elseif type(format) == "table" then
            add("uint" .. 8 * size, prefix .. name, base.DEC, format)
        elseif name then
            add("uint" .. 8 * size, prefix .. name, format or base.DEC)
        end
        result[name or ""] = { offset = result.size, size = size }
        result.size = result.size + size
    end
    return result
end

local function add_fields(members, range, tree)
    for _, member in ipairs(members) do
        tree:add(member.field, range(member.offset, member.size))
    end
end

local function get_value(members, name, range)
    return range(members[name].offset, members[name].size):uint64():tonumber()
end

local HELLO_STATUSES = { [0] = "OK", "BUSY", "STALE", "DENIED", "VERSION", "QUEUED" }
local TYPES = { "DATA", "STATUS", "PORTS", "IDLE", "STAY", "BYE", "REQUEST", "RESULT", "SLOTS" }
local RESULT_STATUSES = {
    [0] = "done", "no such region", "out of range", "misaligned", "unmappable",
}
local MTUS = { [0] = "any", "256", "512", "1024", "2048", "4096" }
local STATUS_FLAGS = { "refused", "flow_limit", "expired", "orphaned", "pinned", "reading" }
local FRAME_FLAGS = { "ping", "pong", "hungry", "bulk", "long" }

local HELLO = define_layout("hello.", {
    { "magic", 4, base.HEX }, { "version_min", 1 }, { "version_max", 1 },
    { "verdict", 1, HELLO_STATUSES }, { "traffic_class", 1 }, { "features", 4, base.HEX },
    { "handle", 4, base.HEX }, { "from", 8, base.HEX }, { "to", 8, base.HEX },
    { "frame_bytes", 4 }, { "credits", 2 }, { "tos", 1, base.HEX }, { "max_mtu", 1, MTUS },
})
local FRAME = define_layout("", { { "credits", 2 }, { "flags", 1, FRAME_FLAGS }, { nil, 1 } })
local RECORD = define_layout("", { { "type", 1, TYPES }, { nil, 3 }, { "length", 4 } })
local PORT = define_layout("ports.", { { "address", 16 }, { "prefix_length", 1 } })
local GROUP = define_layout("group.", {
    { "word", 1, { "JOIN", "LEAVE", "DROPPED", "JOINED", "FULL", "EXPELLED" } }, { nil, 1 },
    { "port", 2 }, { "handle", 4, base.HEX }, { "address", 16 },
})

local DATA = define_layout("data.", {
    { nil, 1 }, { "flags", 1, { "ack_now" } }, { "loss_count", 2 }, { nil, 4 },
    { "generation", 8 }, { "position", 8 }, { "slot", 4 }, { "epoch", 4 }, { "backlog", 4 },
    { "src_port", 2 }, { "dst_port", 2 }, { "group", 4, base.HEX }, { "patience", 4 },
})
local STATUS = define_layout("status.", {
    { nil, 1 }, { "flags", 1, STATUS_FLAGS }, { nil, 6 },
    { "generation", 8 }, { "delivered", 8 }, { "slot", 4 }, { "epoch", 4 }, { "partial", 4 },
    { "window", 4 },
})
local PORTS = define_layout("ports.", {
    { nil, RECORD_HEADER_BYTES }, { "handle", 4, base.HEX }, { "serial", 4 }, { "count", 1 },
})
local REQUEST = define_layout("request.", {
    { nil, RECORD_HEADER_BYTES }, { "serial", 8 }, { "id", 8 }, { "cookie", 8, base.HEX },
    { "offset", 8 }, { "reach", 8 }, { "value", 8 }, { "mask", 8, base.HEX }, { "compare", 8 },
    { "compare_mask", 8, base.HEX }, { "addr", 8, base.HEX }, { "key", 4, base.HEX },
    { "length", 4 }, { "channel", 1 },
    { "kind", 1, { [0] = "read", "write", "fetch-and-add", "compare-and-swap" } }, { nil, 2 },
})
local RESULT = define_layout("result.", {
    { nil, 1 }, { "flags", 1, { "read_only" } }, { nil, 6 },
    { "serial", 8 }, { "value", 8 }, { "channel", 1 }, { "outcome", 1, RESULT_STATUSES },
    { nil, 2 },
})
local SLOTS = define_layout("slots.", {
    { nil, RECORD_HEADER_BYTES }, { "generation", 8 }, { "first_slot", 4 }, { nil, BITMAP_BYTES },
})
local HEADER_ONLY = define_layout("", { { nil, RECORD_HEADER_BYTES } })
local BODIES = {
    DATA, STATUS, PORTS, HEADER_ONLY, HEADER_ONLY, HEADER_ONLY, REQUEST, RESULT, SLOTS,
}

declare_field("uint32", "datagram.length", base.DEC, nil, RUN_BIT - 1)
declare_field("bool", "datagram.envelope", 32, nil, COOKIE_HEADER_BIT)
declare_field("uint16", "datagram.segment_len", base.DEC)
declare_field("uint32", "slots.in_use", base.DEC)
declare_field("bytes", "payload")
declare_field("bytes", "stream")
declare_field("bytes", "fragment")
rdgram.fields = fields

-- State of the current capture

local queue_pairs -- the queue pairs that carry rdgram, each with its partly reassembled SEND
local frames  -- by packet number: the SEND that it completes, true for a part of one, or false
local flows  -- for each flow, by sequence number: the payload bytes until the next prefix
local fragment_states  -- that byte count for each DATA record, from its first dissection

function rdgram.init()
    queue_pairs, frames, flows, fragment_states = {}, {}, {}, {}
end

local function get_flow(sender, receiver, members, range)
    local key = string.format("%s %s %.0f %.0f", tostring(sender), tostring(receiver),
                              get_value(members, "slot", range),
                              get_value(members, "generation", range))

    flows[key] = flows[key] or { [0] = 0 }
    return flows[key]
end

-- Records

-- Splits a DATA record's stream into datagrams, if the offset of its next prefix is known.
local function dissect_stream(range, tree, pinfo)
    local flow = get_flow(pinfo.src, pinfo.dst, DATA, range)
    local seq = get_value(DATA, "position", range)
    local fragment_key = pinfo.number .. " " .. range:offset()
    local is_control = get_value(DATA, "src_port", range) + get_value(DATA, "dst_port", range) == 0

    if fragment_states[fragment_key] == nil then
        fragment_states[fragment_key] = flow[seq] or false
    end
    local offset, remaining = DATA.size, fragment_states[fragment_key]

    while remaining and offset < range:len() do
        local available = range:len() - offset

        if remaining > 0 then
            local size = math.min(remaining, available)

            tree:add(fields.payload, range(offset, size))
            offset, seq, remaining = offset + size, seq + size, remaining - size
        elseif available < PREFIX_BYTES then
            return tree:add_proto_expert_info(malformed, "A prefix is split")
        else
            local prefix = range(offset, PREFIX_BYTES)

            tree:add(fields["datagram.length"], prefix)
            tree:add(fields["datagram.envelope"], prefix)
            offset, seq = offset + PREFIX_BYTES, seq + PREFIX_SEQ_LENGTH
            remaining = prefix:uint() % RUN_BIT
            if prefix:bitfield(1) == 1 then
                if available < PREFIX_BYTES + SEGMENT_LEN_BYTES then
                    return tree:add_proto_expert_info(malformed, "A prefix is split")
                end
                tree:add(fields["datagram.segment_len"], range(offset, SEGMENT_LEN_BYTES))
                offset = offset + SEGMENT_LEN_BYTES
            end
            if is_control and remaining == GROUP.size and offset + remaining <= range:len() then
                add_fields(GROUP, range(offset, remaining), tree)
            end
        end
    end
    flow[seq] = remaining or flow[seq]
    if offset < range:len() then
        tree:add(fields.stream, range(offset))
    end
end

-- Appends to summary the names of the flags that are set in byte.
local function add_flag_names(summary, names, byte)
    for index, name in ipairs(names) do
        summary[#summary + 1] = byte:bitfield(8 - index) == 1 and name:upper() or nil
    end
    return summary
end

-- By record layout: dissects the data after the fixed fields, and may return summary text.
local body_dissectors = {}

body_dissectors[DATA] = function(range, tree, pinfo)
    dissect_stream(range, tree, pinfo)
    return string.format(" %d > %d len=%d", get_value(DATA, "src_port", range),
                         get_value(DATA, "dst_port", range), range:len() - DATA.size)
end

body_dissectors[STATUS] = function(range, _, pinfo)
    local delivered = get_value(STATUS, "delivered", range)

    get_flow(pinfo.dst, pinfo.src, STATUS, range)[delivered] = 0
    return table.concat(add_flag_names({ string.format(" delivered=%.0f", delivered) },
                                       STATUS_FLAGS, range(1, 1)), " ")
end

body_dissectors[SLOTS] = function(range, tree)
    local first_slot, count = get_value(SLOTS, "first_slot", range), 0

    for index = 0, 8 * BITMAP_BYTES - 1 do
        local byte = range(SLOTS.size - BITMAP_BYTES + math.floor(index / 8), 1)

        if byte:bitfield(7 - index % 8) == 1 then
            tree:add(fields["slots.in_use"], byte, first_slot + index)
            count = count + 1
        end
    end
    return string.format(" from=%.0f in_use=%d", first_slot, count)
end

body_dissectors[PORTS] = function(range, tree)
    local available = math.floor((range:len() - PORTS.size) / PORT_BYTES)

    for index = 0, math.min(get_value(PORTS, "count", range), available) - 1 do
        add_fields(PORT, range(PORTS.size + index * PORT_BYTES, PORT_BYTES), tree)
    end
end

-- Returns a frame's records up to the first malformed one, and whether the whole frame is valid.
local function split_records(tvb)
    local records, offset = {}, FRAME_HEADER_BYTES

    while offset + RECORD_HEADER_BYTES <= tvb:len() do
        local header = tvb(offset, RECORD_HEADER_BYTES)
        local body = BODIES[get_value(RECORD, "type", header)]
        local length = get_value(RECORD, "length", header)

        if not body or length < body.size or offset + length > tvb:len() then
            break
        end
        table.insert(records, tvb(offset, length))
        offset = offset + length
    end
    return records, offset == tvb:len()
end

local function dissect_frame(tvb, pinfo, tree)
    local records, is_valid = split_records(tvb)
    local summary = {}

    if tvb:len() >= FRAME_HEADER_BYTES then
        add_fields(FRAME, tvb(), tree)
        add_flag_names(summary, FRAME_FLAGS, tvb(2, 1))
    end
    for _, range in ipairs(records) do
        local kind = get_value(RECORD, "type", range)
        local body, subtree = BODIES[kind], tree:add(range, TYPES[kind])

        add_fields(RECORD, range, subtree)
        add_fields(body, range, subtree)
        table.insert(summary, TYPES[kind] ..
                     (body_dissectors[body] and body_dissectors[body](range, subtree, pinfo) or ""))
    end
    if not is_valid then
        tree:add_proto_expert_info(malformed)
        table.insert(summary, "malformed")
    end
    return #summary > 0 and table.concat(summary, ", ") or "Credits"
end

-- Packets

local opcode_field = Field.new("infiniband.bth.opcode")
local pad_field = Field.new("infiniband.bth.padcnt")
local psn_field = Field.new("infiniband.bth.psn")
local destination_field = Field.new("infiniband.bth.destqp")

local function make_queue_pair_key(host, qp_number)
    return tostring(host) .. " " .. qp_number
end

local function set_columns(pinfo, summary)
    pinfo.cols.protocol = "rdgram"
    pinfo.cols.info = summary
end

-- Returns the reassembled SEND if this packet completes one, and true otherwise.
local function reassemble_send(queue_pair, opcode, bytes)
    local psn = psn_field().value

    if opcode == SEND_ONLY then
        return bytes
    elseif opcode == SEND_FIRST then
        queue_pair.send = bytes
    elseif queue_pair.send and psn == queue_pair.psn and queue_pair.send:len() < MAX_FRAME then
        queue_pair.send:append(bytes)
    else
        return true
    end
    queue_pair.psn = (psn + 1) % PSN_MODULUS
    if opcode ~= SEND_LAST then
        return true
    end
    bytes, queue_pair.send = queue_pair.send, nil
    return bytes
end

-- Returns the result of reassemble_send(), or nil if the packet is not rdgram's. A queue pair
-- whose hello was not captured is recognized by its first valid frame that has a record.
local function classify_packet(tvb, pinfo)
    local opcode = opcode_field().value
    local key = make_queue_pair_key(pinfo.dst, destination_field().value)
    local size = tvb:len() - pad_field().value

    if size <= 0 or (opcode > SEND_LAST and opcode ~= SEND_ONLY) then
        return nil
    end
    if not queue_pairs[key] and opcode == SEND_ONLY then
        local records, is_valid = split_records(tvb(0, size):tvb())

        queue_pairs[key] = is_valid and #records > 0 and {} or nil
    end
    return queue_pairs[key] and reassemble_send(queue_pairs[key], opcode, tvb:bytes(0, size))
end

local function dissect_send(tvb, pinfo, root)
    -- pinfo.visited is not usable here: the first pass of "tshark -2" may have no fields.
    if frames[pinfo.number] == nil and opcode_field() then
        frames[pinfo.number] = classify_packet(tvb, pinfo) or false
    end
    local frame = frames[pinfo.number]

    if frame == true then
        root:add(rdgram, tvb()):add(fields.fragment, tvb())
        set_columns(pinfo, "Part of a frame")
    elseif frame then
        local frame_tvb = frame:tvb("rdgram frame")

        set_columns(pinfo, dissect_frame(frame_tvb, pinfo, root:add(rdgram, frame_tvb())))
    end
    return frame and true or false
end

rdgram:register_heuristic("infiniband.payload", dissect_send)

-- Wireshark passes a reject's private data to no subdissector, so a postdissector reads hellos.
local hellos = {
    { "Connect", Field.new("infiniband.cm.req.ip_cm.private"),
      Field.new("infiniband.cm.req.localqpn") },
    { "Accept", Field.new("infiniband.cm.rep.private"), Field.new("infiniband.cm.rep.localqpn") },
    { "Reject", Field.new("infiniband.cm.rej.private") },
}

function rdgram.dissector(_, pinfo, root)
    for _, kind in ipairs(hellos) do
        local name, private, qp_number = kind[1], kind[2](), kind[3] and kind[3]()

        if private and private.len >= HELLO_BYTES and private.range(0, 4):uint() == MAGIC then
            local range = private.range(0, HELLO_BYTES)
            local status = HELLO_STATUSES[get_value(HELLO, "verdict", range)]

            add_fields(HELLO, range, root:add(rdgram, range))
            set_columns(pinfo, name .. " " .. (status or "?"))
            if qp_number then
                queue_pairs[make_queue_pair_key(pinfo.src, qp_number.value)] = {}
            end
        end
    end
end

register_postdissector(rdgram)
