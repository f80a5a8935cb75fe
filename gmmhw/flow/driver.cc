// The cycle loop of every compiled simulation. It feeds and drains streams from whole arrays and
// plays DRAM; simulator.py mirrors the structures. `ports.h` lists the design's ports.

#include <deque>
#include <fstream>

#include "design.cc"
#ifdef TRACE
#include <cxxrtl/cxxrtl_vcd.h>
#endif

using word = uint32_t;

struct Channel {
  word *valid, *ready, *payload; // `ready` is null on a stream that is always ready
  word *buffer;
  int64_t words, moved, wanted;
  double idle; // the chance of a gap at a source, or of a stall at a sink
  int64_t is_source;
};

struct Dram {
  word *request_valid, *request_ready, *address, *response_valid, *response_ready, *response;
  word *contents;
  int64_t lines, words, latency;
  double words_per_cycle, idle;
  int64_t lines_read, bad_reads;
};

template <size_t N> static word *chunks(cxxrtl::value<N> &port) { return port.data; }
template <size_t N> static word *chunks(cxxrtl::wire<N> &port) { return port.curr.data; }

struct Simulation {
  cxxrtl_design::p_top top;
  int64_t now = 0;
  uint64_t noise = 1;
  bool one_pass; // the logic settles in a single evaluation

  struct Read { int64_t line, due; };
  std::deque<Read> reads;
  int64_t sent = 0; // words of the oldest line
  double credit = 0;

#ifdef TRACE
  cxxrtl::debug_items items;
  cxxrtl::vcd_writer vcd;
  std::ofstream file;
#endif

  bool chance(double probability) {
    if (probability <= 0) return false;
    noise ^= noise << 13, noise ^= noise >> 7, noise ^= noise << 17;
    return (noise >> 11) * 0x1p-53 < probability;
  }

  void trace(int64_t time) {
#ifdef TRACE
    top.step();
    vcd.sample(time);
    file << vcd.buffer;
    vcd.buffer.clear();
#endif
  }

  void drive(Channel &c) {
    if (!c.is_source) {
      if (c.ready) *c.ready = !chance(c.idle);
    } else if (!*c.valid && c.moved < c.wanted && !chance(c.idle)) {
      *c.valid = 1;
      std::copy_n(c.buffer + c.moved * c.words, c.words, c.payload);
    }
  }

  void sample(Channel &c) {
    if (!*c.valid || (c.ready && !*c.ready)) return;
    if (c.is_source) *c.valid = 0;
    else std::copy_n(c.payload, c.words, c.buffer + c.moved * c.words);
    c.moved++;
  }

  void drive(Dram &d) {
    *d.request_ready = int64_t(reads.size()) < d.latency + 16 && !chance(d.idle);
    credit = std::min(credit, 1.0) + d.words_per_cycle;
    if (*d.response_valid || reads.empty() || reads.front().due > now) return;
    if (credit < 1 || chance(d.idle)) return;
    credit -= 1;
    *d.response_valid = 1;
    std::copy_n(d.contents + reads.front().line * 16 + sent * d.words, d.words, d.response);
  }

  void sample(Dram &d) {
    if (*d.response_valid && *d.response_ready) {
      *d.response_valid = 0;
      if (++sent * d.words == 16) sent = 0, reads.pop_front();
    }
    if (*d.request_valid && *d.request_ready) {
      bool inside = *d.address < d.lines;
      reads.push_back({inside ? *d.address : 0, now + d.latency});
      d.lines_read++, d.bad_reads += !inside;
    }
  }

  // After this, outputs still show the cycle that is ending; `commit` ends it.
  void rising_edge() {
    top.p_clk.data[0] = 0;
    if (!one_pass) top.step();
    trace(10 * now);
    top.prev_p_clk.data[0] = 0, top.p_clk.data[0] = 1;
    top.eval();
  }
};

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT Simulation *create(const char *vcd_path, uint64_t seed) {
  auto *s = new Simulation;
  s->noise = seed * 0x9E3779B97F4A7C15 | 1;
  s->one_pass = s->top.eval();
  s->top.commit();
#ifdef TRACE
  s->top.debug_info(&s->items, nullptr, "top ");
  s->vcd.timescale(1, "ns");
  s->vcd.add_without_memories(s->items);
  s->file.open(vcd_path);
#endif
  return s;
}

EXPORT void destroy(Simulation *s) { delete s; }

EXPORT word *port(Simulation *s, int64_t index) {
#define PORT(name) chunks(s->top.name),
  word *all[] = {
#include "ports.h"
  };
  return all[index];
}

EXPORT void settle(Simulation *s) { s->top.p_clk.data[0] = 0, s->top.step(); }

EXPORT void forget_reads(Simulation *s) { s->reads.clear(), s->sent = 0; }

// Runs until every channel has moved what it wants and `busy` is low, or for `limit` cycles.
// Returns the cycles run, negated if that goal is not reached.
EXPORT int64_t advance(Simulation *s, Channel *channels, int64_t count, Dram *dram, word *busy,
                       int64_t limit) {
  for (int64_t cycle = 1; cycle <= limit; cycle++) {
    for (int64_t i = 0; i < count; i++) s->drive(channels[i]);
    if (dram) s->drive(*dram);
    s->rising_edge();
    bool over = !(busy && *busy);
    for (int64_t i = 0; i < count; i++) {
      s->sample(channels[i]);
      over &= channels[i].moved >= channels[i].wanted;
    }
    if (dram) s->sample(*dram);
    s->top.commit();
    s->trace(10 * s->now++ + 5);
    if (over) return cycle;
  }
  return -limit;
}
