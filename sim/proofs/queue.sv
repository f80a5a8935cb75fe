// The block RAM queue and the LUT RAM queue: 8 deep, with a margin of 2.
module proof (input clk, rst, push_valid, pop_ready, input [0:0] push_payload);
  initial assume (rst);
  wire pop_valid, pop_payload, room, empty;
  wire [3:0] held;
  dut dut (.*);

  reg [1:0] late = 0;  // words pushed since `room` fell
  always @(posedge clk) late <= rst || room ? 0 : late + push_valid;
  always @* if (!room && late == 2) assume (!push_valid);

  handshake #(1, 1) pop (clk, rst, pop_valid, pop_ready, pop_payload);
  in_order #(1, 10) order (clk, rst, push_valid, pop_valid && pop_ready, push_payload, pop_payload, held);
  within_cycles #(2) delivery (clk, rst, held != 0 && !pop_valid);
  within_cycles #(1) reopening (clk, rst, held == 0 && !room);
  always @* if (!rst) begin
    assert (empty == (held == 0));
    cover (held == 8);
  end
endmodule
