"""Names of forms that the CallPaths workload does not have, and how each is shown."""

BOX = "System.Runtime.CompilerServices.AsyncTaskMethodBuilder`1+AsyncStateMachineBox`1"
NAMES = {
    "Shop.Cart+<TotalAsync>d__4.MoveNext()": "Shop.Cart.TotalAsync",
    "Shop.Cart+<TotalAsync>d__17#2::MoveNext": "Shop.Cart::TotalAsync",
    "Program+<<Main>$>d__0::MoveNext()": "Program::Main",
    "Program+<>c+<<<Main>$>b__0_1>d::MoveNext()": "Program::Main.{lambda}",
    "Program.<<Main>$>g__Add|0_2(int32)": "Program.Main.Add(int32)",
    "A+<>c+<<-cctor>b__3_0>d.MoveNext()": "A..cctor.{lambda}",
    "A+<>c__3`1[System.Int32]::<Sort>b__3_0(!0)": "A::Sort.{lambda}(!0)",
    "A`2+<Get>d__1`1[B`2[C,D],E[,],F]::MoveNext()": "A`2[B`2[C,D],E[,]]::Get",
    "A::<Run>g__Step|1_0(class <>c__DisplayClass1_0&,class <>c__DisplayClass1_1&)": "A::Run.Step()",
    "A+<Größe>d__1::System.IDisposable.Dispose()": "A::Größe",
    "A+<>c__DisplayClass4_0::.ctor()": "A+{closure}::.ctor()",
    "<>f__AnonymousType3`1[System.Int32]::ToString()": "{anonymous}`1[System.Int32]::ToString()",
    f"{BOX}[System.Int32,A+<Get>d__4]::MoveNext()": f"{BOX}[System.Int32,A+Get]::MoveNext()",
}
UNSURE = [
    "A+<Get>d__::MoveNext()",
    "A+<Get>d__4x::MoveNext()",
    "A+<Get>d::MoveNext()",
    "A+<Get>c__Iterator0::MoveNext()",
    "A+<<Get>x__1>d::MoveNext()",
    "A::<Run>g__Step1_0()",
    "A::<Run>b__1_0.more()",
    "A::<Clone>$()",
    "A+VB$StateMachine_1_Get::MoveNext()",
    "<PrivateImplementationDetails>::ComputeStringHash(class System.String)",
    "shop.Cart.<init>",
    "total.<locals>.<lambda>",
    "core::ptr::drop_in_place::<Main>",
    "std::operator<<(std::ostream&, std::vector<int>)",
]
