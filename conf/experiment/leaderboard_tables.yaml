# @package _global_
# Which regularizer for which job?
# Tables: classes with few or all labels, corrupted rows, anomalies and missing values.
#
# Every method has the same small network and four settings. Nothing here was tuned on these runs.
# parkinsons is left out, since ten labels a class leave none of its subjects to validate on.
search: quick

blocks:
  - - &methods model=ae,dae,ddae_com,ddae_sep,lie1,lie2,orbit
    - &uci "data.name=australian,banknote,breast-cancer-wisconsin,german,heart,ilpd,ionosphere,pima,\
      seeds,sonar,spambase,vote,wdbc,wine"
    - &classify task=classification
    - &strong preset=strong
    - data=uci
    - data.labels=10,null
    - robustness=true
    - refit=false
    - net.latent=32
    - pretrain.max_steps=500
    - trainer.max_steps=300
    - seed=range(3)
  - - model=mlp,svm
    - *uci
    - *classify
    - *strong
    - data=uci
    - data.labels=10,null
    - robustness=true
    - refit=false
    - net.latent=32
    - trainer.max_steps=300
    - seed=range(3)
  - - model=iterative,ae,dae,ddae_com,ddae_sep,lie1,lie2,orbit
    - *uci
    - task=imputation
    - data=uci
    - net.latent=32
    - trainer.max_steps=1000
  - - model=knn,ae,dae,ddae_com,ddae_sep,lie1,lie2,orbit
    - "data.name=ALOI,breastw,campaign,celeba,cover,donors,Hepatitis,http,Lymphography,\
      magic.gamma,mnist,musk,optdigits,satimage-2,shuttle,skin,smtp,vertebral,WDBC,WPBC"
    - task=anomaly
    - data=adbench
    - net.latent=32
    - net.decoder=[32]
    - trainer.max_steps=500
