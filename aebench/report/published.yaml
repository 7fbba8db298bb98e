# Test errors as the papers print them, which is times 100. Each column is [our method, their model].
- source: >-
    Cosentino, Balestriero, Baraniuk and Aazhang, "Deep Autoencoders: From Understanding to
    Generalization Guarantees", PMLR 145
  caveat: The paper gives neither its scaling nor its widths, so only the order can be compared.
  same_scale: false
  task: reconstruction
  metric: mse
  columns: [[ae, AE], [dae, DAE], [cae_h, CAE+H], [lie1, Lie 1st], [lie2, Lie 2nd]]
  errors:
    images/cifar10: [5.6, 5.0, null, 4.9, null]
    mnist/full: [12.01, 12.01, 12.01, 6.3, 10.13]
    ucr/CBF: [62.38, 52.66, 51.09, 43.99, 49.73]
    ucr/Yoga: [33.76, 33.29, 32.08, 20.28, 30.78]
    ucr/Trace: [13.95, 11.28, 12.57, 13.23, 10.91]
    ucr/Wine: [63.06, 59.34, 49.94, 19.01, 49.94]
    ucr/ShapesAll: [67.98, 58.67, 61.42, 52.97, 57.80]
    ucr/FiftyWords: [64.91, 60.91, 60.92, 71.84, 57.89]
    ucr/WordSynonyms: [70.95, 66.02, 66.52, 68.21, 62.22]
    ucr/InsectWingbeatSound: [51.86, 40.24, 41.93, 38.11, 38.22]
    ucr/ECG5000: [21.92, 20.31, 20.31, 18.06, 20.29]
    ucr/Earthquakes: [56.23, 54.62, 51.79, 99.41, 50.20]
    ucr/Haptics: [37.25, 36.02, 27.21, 16.94, 26.06]
    ucr/FaceFour: [49.82, 48.51, 48.52, 48.60, 46.00]
    ucr/SyntheticControl: [95.61, 89.37, 88.47, 55.87, 86.83]

- source: Vincent et al., "Stacked Denoising Autoencoders", JMLR 11, 2010, Table 3
  caveat: Its networks have three layers, and its SVM was refitted on training plus validation rows.
  task: classification
  metric: error
  columns: [[svm, SVM-rbf], [ae, SAE-3], [dae, SDAE-3]]
  errors:
    mnist/full: [1.40, 1.40, 1.28]
    mnist/basic: [3.03, 3.46, 2.84]
    mnist/rot: [11.11, 10.30, 9.53]
    mnist/bg-rand: [14.58, 11.28, 10.30]
    mnist/bg-img: [22.61, 23.00, 16.68]
    mnist/bg-img-rot: [55.18, 51.93, 43.76]
    shapes/rect: [2.15, 2.41, 1.99]
    shapes/rect-img: [24.04, 24.05, 21.59]
    shapes/convex: [19.13, 18.41, 19.06]

- source: Rifai et al., "Contractive Auto-Encoders", ICML 2011, Table 2
  caveat: CAE-1 has one layer and CAE-2 has two.
  task: classification
  metric: error
  columns: [[cae, CAE-1], [cae, CAE-2]]
  errors:
    mnist/full: [1.14, null]
    mnist/basic: [2.83, 2.48]
    mnist/rot: [11.59, 9.66]
    mnist/bg-rand: [13.57, 10.90]
    mnist/bg-img: [16.70, 15.50]
    mnist/bg-img-rot: [48.10, 45.23]
    shapes/rect: [1.48, 1.21]
    shapes/rect-img: [21.86, 21.54]

- source: Rifai et al., "Contractive Auto-Encoders", ICML 2011, Table 1
  caveat: One tied sigmoid layer of 1000 units.
  task: classification
  metric: error
  columns: [[ae, AE], [ae_wd, AE+wd], [dae, Gaussian DAE], [dae, masking DAE]]
  errors:
    mnist/full: [1.78, 1.68, 1.18, 1.57]
