//! Runs of rows of one fixed length, so that loops over them vectorise without a remainder.

/// The rows of a tile. The scores and derivatives of a few dozen classes still fit in L1 and L2.
pub const TILE_ROWS: usize = 128;

/// One value for each row of a tile. Positions past the data's last row hold any finite value.
pub type Tile = [f64; TILE_ROWS];

/// Copies the tile that starts at row `start` of `values`.
#[inline(always)]
pub fn load(tile: &mut Tile, values: &[f64], start: usize) {
    match values[start..].first_chunk() {
        Some(full) => *tile = *full,
        None => {
            tile.fill(0.0);
            tile[..values.len() - start].copy_from_slice(&values[start..]);
        }
    }
}
