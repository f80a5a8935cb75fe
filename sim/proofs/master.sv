// The bursts cover exactly the lines asked for, in order, and keep AXI's rules. A line is two beats.
// Bursts have up to four lines, lines are below 8, and the page is fixed.
module proof (input clk, rst, memory_request_valid, axi_arready, input [2:0] line);
  initial assume (rst);
  wire memory_request_ready, axi_arvalid;
  wire [43:0] axi_araddr;
  wire [7:0] axi_arlen;
  wire [2:0] axi_arsize;
  wire [1:0] axi_arburst;
  dut dut (
    .clk, .rst, .memory_request_valid, .memory_request_ready, .memory_request_payload({23'b0, line}),
    .axi_arvalid, .axi_arready, .axi_araddr, .axi_arlen, .axi_arsize, .axi_arburst, .page(32'h8000_0003),
    .memory_response_ready(1'b1), .clear(1'b0), .axi_rvalid(1'b0), .axi_rresp(2'b0)
  );
  handshake #(3, 0) request (clk, rst, memory_request_valid, memory_request_ready, line);
  handshake #(52, 1) ar (clk, rst, axi_arvalid, axi_arready, {axi_arlen, axi_araddr});

  // Follow any one request, which has `ahead` lines before it.
  (* anyseq *) wire pick;
  wire enters = memory_request_valid && memory_request_ready;
  wire [3:0] lines = axi_arlen[2:1] + 1, leaving = axi_arvalid && axi_arready ? lines : 0;
  reg [3:0] held = 0, ahead, followed;
  reg following = 0;
  always @(posedge clk) begin
    held <= held + enters - leaving;
    if (following) {following, ahead} <= {ahead >= leaving, ahead - leaving};
    else if (enters && pick) {following, followed, ahead} <= {2'b10, line, held - leaving};
    if (rst) {held, following} <= 0;
  end

  within_cycles #(3) issue (clk, rst, held != 0 && !enters && !axi_arvalid);
  always @* if (!rst && axi_arvalid) begin
    assert (axi_arsize == 5 && axi_arburst == 1 && axi_arlen[0] && axi_arlen < 8);
    assert (axi_araddr[43:12] == 32'h8000_0003 && axi_araddr[5:0] == 0);
    assert (axi_araddr[7:6] + lines <= 4 && lines <= held);
    if (following && ahead < lines) assert (axi_araddr[11:6] + ahead == followed);
    cover (following && ahead == 2 && lines == 3);
  end
endmodule
