use pocketflow::prelude::*;

struct Square;

#[node(batch, checkpoint, repeatable)]
impl Square {
    fn prep(numbers: &Vec<u32>) -> Vec<u32> { numbers.clone() }
    fn exec(n: &u32) -> u32 { n * n }
    fn post(numbers: &mut Vec<u32>, squares: Vec<u32>) { *numbers = squares }
}

fn main() {}
