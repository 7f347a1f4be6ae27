//! Finds the objects in a noisy image, and prints each one's area, mean and centre.
//!
//! `cargo run --release --example objects [-- picture.png]` also writes the image with the centres marked.

use std::error::Error;
use std::fs::File;

use cuarray::prelude::*;

const SIDE: usize = 512;

/// The row, column, radius and brightness of each spot, in the order in which a scan of the rows meets them.
const SPOTS: [[f32; 4]; 5] = [
    [70.0, 380.0, 30.0, 0.9],
    [120.5, 100.5, 42.0, 0.7],
    [260.0, 270.0, 12.0, 1.0],
    [390.0, 420.5, 55.0, 0.6],
    [430.0, 90.0, 20.0, 0.8],
];

/// Soft spots on a rippled background.
fn picture(device: &Device) -> Result<Array<f32>> {
    let x = device.arange(0.0, SIDE as f32, 1.0)?;
    let y = x.expand_dims(1);
    let ripple = (&y * 1.7).sin() * (&x * 2.3).sin() * 0.002;
    let spot = |[row, column, radius, brightness]: [f32; 4]| {
        (((&y - row).square() + (&x - column).square()) / -(radius * radius)).exp() * brightness
    };
    SPOTS.into_iter().map(spot).fold(ripple, |image, spot| image + spot).eval()
}

/// Grey, with a red cross at each centre.
fn save(path: &str, image: &Array<f32>, centres: &[f64]) -> Result<(), Box<dyn Error>> {
    let mut rgb = (image * 255.0).astype::<u8>().expand_dims(2).broadcast_to([SIDE, SIDE, 3]).eval()?;
    let red = image.device().array(&[255, 0, 0], [3])?;
    for centre in centres.chunks(2) {
        let [row, column] = [centre[0].round() as usize, centre[1].round() as usize];
        rgb.set(s![row, column.saturating_sub(4)..column + 5], &red)?;
        rgb.set(s![row.saturating_sub(4)..row + 5, column], &red)?;
    }
    let mut encoder = png::Encoder::new(File::create(path)?, SIDE as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Rgb);
    Ok(encoder.write_header()?.write_image_data(&rgb.to_vec()?)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let image = picture(&Device::auto()?)?;
    let (labels, count) = ndimage::label(image.greater(0.25))?;

    // One pass over the image for all three.
    let objects = ndimage::measure(&image, &Regions::up_to(&labels, count));
    let (areas, means, centres) = eval((objects.area(), objects.mean(), objects.center_of_mass()))?;
    let (areas, means, centres) = (areas.to_vec()?, means.to_vec()?, centres.to_vec()?);

    println!("{count} objects on {}\nlabel   area   mean     row  column", image.device());
    assert_eq!(count, SPOTS.len());
    for (i, (centre, spot)) in centres.chunks(2).zip(SPOTS).enumerate() {
        println!("{:5} {:6} {:6.3} {:7.2} {:7.2}", i + 1, areas[i], means[i], centre[0], centre[1]);
        assert!((centre[0] - f64::from(spot[0])).hypot(centre[1] - f64::from(spot[1])) < 0.1);
    }
    std::env::args().nth(1).map_or(Ok(()), |path| save(&path, &image, &centres))
}
