// Prints one JSON line for each machine instruction that LLVM's MC layer has for a processor.
//
// An opcode belongs to the processor if an instance of it survives being encoded and disassembled.
// Each operand is then changed on its own: the bits that move are its field, and the text that
// moves is its place in the syntax. rows.py turns these lines into rows.

#include <csetjmp>
#include <csignal>
#include <optional>

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

namespace {

// LLVM's encoder aborts on some opcodes of other processors. That only means "not here".
sigjmp_buf Abandon;
void abandon(int) { siglongjmp(Abandon, 1); }

struct Sample {
  std::string Bytes, Text;
};

struct Machine {
  Triple TT{"amdgcn-amd-amdhsa"};
  std::unique_ptr<MCRegisterInfo> Registers;
  std::unique_ptr<MCAsmInfo> Asm;
  std::unique_ptr<MCInstrInfo> Instructions;
  std::unique_ptr<MCSubtargetInfo> Subtarget;
  std::unique_ptr<MCContext> Context;
  std::unique_ptr<MCCodeEmitter> Encoder;
  std::unique_ptr<MCDisassembler> Decoder;
  std::unique_ptr<MCInstPrinter> Printer;

  Machine(StringRef CPU, StringRef Features) {
    std::string Error;
    const Target *T = TargetRegistry::lookupTarget(TT, Error);
    Registers.reset(T->createMCRegInfo(TT));
    Asm.reset(T->createMCAsmInfo(*Registers, TT, MCTargetOptions()));
    Instructions.reset(T->createMCInstrInfo());
    Subtarget.reset(T->createMCSubtargetInfo(TT, CPU, Features));
    Context = std::make_unique<MCContext>(TT, Asm.get(), Registers.get(), Subtarget.get());
    Encoder.reset(T->createMCCodeEmitter(*Instructions, *Context));
    Decoder.reset(T->createMCDisassembler(*Subtarget, *Context));
    Printer.reset(T->createMCInstPrinter(TT, 0, *Asm, *Instructions, *Registers));
  }

  const MCRegisterClass *registerClass(const MCOperandInfo &Info) const {
    unsigned Mode = Subtarget->getHwMode(MCSubtargetInfo::HwMode_RegInfo);
    int Id = Info.RegClass < 0 ? -1 : Instructions->getOpRegClassID(Info, Mode);
    return Id < 0 ? nullptr : &Registers->getRegClass(Id);
  }

  // The first register of a class at or above Number in one file (VGPR, AGPR or SGPR).
  MCRegister find(const MCRegisterClass &Class, StringRef File, unsigned Number) const {
    for (MCPhysReg Reg : Class) {
      StringRef Name = Registers->getName(Reg);
      unsigned N;
      if (Name.consume_front(File) && !Name.consumeInteger(10, N) && N >= Number)
        return Reg;
    }
    return MCRegister();
  }

  MCRegister pick(const MCRegisterClass &Class, unsigned Number) const {
    for (StringRef File : {"VGPR", "AGPR", "SGPR"})
      if (MCRegister Reg = find(Class, File, Number))
        return Reg;
    return Class.getRegister(0);
  }

  std::optional<Sample> roundTrip(const MCInst &Inst) const {
    if (sigsetjmp(Abandon, 0))
      return std::nullopt;
    SmallVector<char, 32> Code;
    SmallVector<MCFixup, 2> Fixups;
    Encoder->encodeInstruction(Inst, Code, Fixups, *Subtarget);
    ArrayRef<uint8_t> Bytes(reinterpret_cast<uint8_t *>(Code.data()), Code.size());
    MCInst Decoded;
    uint64_t Size;
    if (Decoder->getInstruction(Decoded, Size, Bytes, 0, nulls()) == MCDisassembler::Fail ||
        Size != Bytes.size() || Decoded.getOpcode() != Inst.getOpcode())
      return std::nullopt;
    std::string Text;
    raw_string_ostream Stream(Text);
    Printer->printInst(&Decoded, 0, "", *Subtarget, Stream);
    return Sample{toHex(Bytes, true), StringRef(Text).trim().str()};
  }
};

// Tied operands must hold the same value as the operand they are tied to.
void tie(MCInst &Inst, const MCInstrDesc &Desc) {
  for (unsigned I = 0; I < Desc.getNumOperands(); ++I)
    if (int To = Desc.getOperandConstraint(I, MCOI::TIED_TO); To >= 0)
      Inst.getOperand(I) = Inst.getOperand(To);
}

json::Array names(const Machine &M, ArrayRef<MCPhysReg> Regs) {
  json::Array Names;
  for (MCPhysReg Reg : Regs)
    Names.push_back(M.Registers->getName(Reg));
  return Names;
}

json::Object describeOperand(const Machine &M, const MCInst &Inst, unsigned I) {
  const MCInstrDesc &Desc = M.Instructions->get(Inst.getOpcode());
  const MCOperandInfo &Info = Desc.operands()[I];
  json::Object Out{{"type", Info.OperandType},
                   {"def", I < Desc.getNumDefs()},
                   {"tied", Desc.getOperandConstraint(I, MCOI::TIED_TO)}};
  MCInst Changed = Inst;
  if (const MCRegisterClass *Class = M.registerClass(Info)) {
    std::string Files;
    for (StringRef File : {"VGPR", "AGPR", "SGPR"})
      if (M.find(*Class, File, 0))
        Files += toLower(File[0]);
    Out["files"] = Files;
    Out["class"] = M.Registers->getRegClassName(Class);
    Out["bits"] = Class->getSizeInBits();
    Changed.getOperand(I) = MCOperand::createReg(M.pick(*Class, 32));
  } else {
    Changed.getOperand(I).setImm(Inst.getOperand(I).getImm() ^ 1);
  }
  tie(Changed, Desc);
  if (std::optional<Sample> S = M.roundTrip(Changed)) {
    Out["bytes"] = S->Bytes;
    Out["text"] = S->Text;
  }
  return Out;
}

void dump(const Machine &M, unsigned Opcode) {
  const MCInstrDesc &Desc = M.Instructions->get(Opcode);
  MCInst Inst;
  Inst.setOpcode(Opcode);
  for (const MCOperandInfo &Info : Desc.operands()) {
    const MCRegisterClass *Class = M.registerClass(Info);
    Inst.addOperand(Class ? MCOperand::createReg(M.pick(*Class, 0)) : MCOperand::createImm(0));
  }
  tie(Inst, Desc);
  std::optional<Sample> Base = M.roundTrip(Inst);
  if (!Base)
    return;
  json::Array Operands;
  for (unsigned I = 0; I < Desc.getNumOperands(); ++I)
    Operands.push_back(describeOperand(M, Inst, I));
  json::Value Line = json::Object{{"name", M.Instructions->getName(Opcode)},
                         {"bytes", Base->Bytes},
                         {"text", Base->Text},
                         {"flags", Desc.TSFlags},
                         {"load", Desc.mayLoad()},
                         {"store", Desc.mayStore()},
                         {"uses", names(M, Desc.implicit_uses())},
                         {"defs", names(M, Desc.implicit_defs())},
                         {"operands", std::move(Operands)}};
  outs() << Line << "\n";
}

} // namespace

int main(int Count, char **Arguments) {
  if (Count != 3) {
    errs() << "usage: dump_forms PROCESSOR FEATURES\n";
    return 2;
  }
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  install_fatal_error_handler([](void *, const char *, bool) { abandon(0); });
  struct sigaction Action = {};
  Action.sa_handler = abandon;
  Action.sa_flags = SA_NODEFER;
  for (int Signal : {SIGSEGV, SIGABRT, SIGILL, SIGTRAP})
    sigaction(Signal, &Action, nullptr);

  Machine M(Arguments[1], Arguments[2]);
  for (unsigned Opcode = 0; Opcode < M.Instructions->getNumOpcodes(); ++Opcode)
    if (!M.Instructions->get(Opcode).isPseudo())
      dump(M, Opcode);
}
