// The reader, with room for two lines of two words: it asks for each command's lines in order, and
// gives every word that memory answers with, once and in order. Commands are short and low.
module proof (
  input clk, rst, command_valid, memory_request_ready, memory_response_valid, words_ready,
  input [2:0] line, input [1:0] count, input word
);
  initial assume (rst);
  wire command_ready, memory_request_valid, memory_response_ready, words_valid;
  wire [25:0] memory_request_payload;
  wire [255:0] words_payload, memory_response_payload = word;
  wire [51:0] command_payload = {24'b0, count, 23'b0, line};
  dut dut (.*);

  handshake #(5, 0) command (clk, rst, command_valid, command_ready, {count, line});
  handshake #(26, 1) request (clk, rst, memory_request_valid, memory_request_ready, memory_request_payload);
  handshake #(1, 1) words (clk, rst, words_valid, words_ready, words_payload[0]);

  // Follow any one line of any one command.
  (* anyseq *) wire [1:0] pick;
  wire [1:0] ordered = command_valid && command_ready ? count : 0;
  wire asks = memory_request_valid && memory_request_ready;
  reg [3:0] owed = 0, ahead, followed, awaited = 0;
  reg following = 0;
  always @(posedge clk) begin
    owed <= owed + ordered - asks;
    awaited <= awaited + 2 * asks - memory_response_valid;
    if (following && asks) {following, ahead} <= {ahead != 0, ahead - 1'b1};
    if (!following && pick < ordered) begin
      following <= 1;
      followed <= line + pick;
      ahead <= owed - asks + pick;
    end
    if (rst) {owed, awaited, following} <= 0;
  end
  always @* if (memory_response_valid) assume (awaited != 0);

  wire [2:0] held;
  in_order #(1, 4) order (clk, rst, memory_response_valid, words_valid && words_ready, word, words_payload[0], held);
  within_cycles #(3) delivery (clk, rst, held != 0 && !words_valid);
  within_cycles #(3) asking (clk, rst, owed != 0 && awaited == 0 && held == 0 && !memory_request_valid);
  always @* if (!rst) begin
    assert (memory_response_ready && owed <= 6 && awaited + held <= 4);
    if (memory_request_valid) assert (owed != 0);
    if (asks && following && ahead == 0) assert (memory_request_payload == followed);
    cover (held == 4 && owed != 0);
  end
endmodule
